"""hermes-pkcs11.so gives the standard's code for each bad handle, buffer, argument and order."""

import ctypes
import hashlib
from ctypes import byref, c_ulong

import pytest
from harness import cryptoki, keys
from harness.cluster import Cluster
from harness.cryptoki import UNAVAILABLE, Triple, mechanism, number, template, words
from harness.lab import Lab

DATA = b"a message to sign"
RSA = "CKM_SHA256_RSA_PKCS"
OK, BAD, SMALL = "CKR_OK", "CKR_ARGUMENTS_BAD", "CKR_BUFFER_TOO_SMALL"
ACTIVE, IDLE = "CKR_OPERATION_ACTIVE", "CKR_OPERATION_NOT_INITIALIZED"
IN_A_SLOT = ("GetSlotInfo", "GetTokenInfo", "GetMechanismList", "GetMechanismInfo", "OpenSession")
IN_A_SLOT += ("CloseAllSessions",)
IN_AN_OPERATION = ("FindObjects", "FindObjectsFinal", "Decrypt")
IN_AN_OPERATION += tuple(
    kind + step for kind in ("Digest", "Sign", "Verify") for step in ("", "Update", "Final")
)
IN_A_SESSION = ("CloseSession", "GetSessionInfo", "Login", "Logout", "GetAttributeValue")
IN_A_SESSION += ("FindObjectsInit", "DigestInit", "SignInit", "VerifyInit", "DecryptInit")
IN_A_SESSION += IN_AN_OPERATION
NULLS = [None] * 7  # as many as any function takes


@pytest.fixture(scope="module")
def key_files(tmp_path_factory):
    """Their nodes are gone, so nothing here can depend on them."""
    with Lab(tmp_path_factory.mktemp("nodes")) as lab:
        cluster = Cluster(lab, 3).start()
        return {
            "ec": cluster.split(keys.ec(), name="ec"),
            "rsa": cluster.split(keys.rsa(), "--allow", "sign,decrypt"),
            "signs": cluster.grant("signs"),
            "decrypts": cluster.grant("decrypts", "--allow", "decrypt"),
        }


@pytest.fixture
def module(tokens, key_files):
    for name, key_file in key_files.items():
        tokens.add(name, key_file, keys.rsa().cert if name == "rsa" else None)
    return tokens.load()


@pytest.fixture
def session(module):
    return module.open("rsa")


def test_initializing_and_finalizing(module, session):
    assert module.code("Initialize", None) == "CKR_CRYPTOKI_ALREADY_INITIALIZED"
    assert module.code("Finalize", b"reserved") == BAD
    module.call("Finalize", None)
    for function in ("Finalize", "GetInfo", "GetSlotList", *IN_A_SLOT, *IN_A_SESSION):
        assert module.code(function, *NULLS) == "CKR_CRYPTOKI_NOT_INITIALIZED", function

    def initialize(callbacks, flags=0, reserved=0):
        """The callbacks' address is that of no function, so it must not call them."""
        return module.code("Initialize", words(*map(int, callbacks), flags, reserved))

    assert initialize("0000", reserved=1) == initialize("1110") == initialize("0001") == BAD
    assert initialize("1111") == "CKR_CANT_LOCK"
    for callbacks, flags in [
        ("0000", 0),
        ("0000", "CKF_LIBRARY_CANT_CREATE_OS_THREADS"),
        ("1111", "CKF_OS_LOCKING_OK"),
    ]:
        assert initialize(callbacks, flags) == OK
        assert module.open("rsa").handle != session.handle
        assert session.code("Logout") == "CKR_SESSION_HANDLE_INVALID"
        module.call("Finalize", None)


def test_every_function_refuses_a_bad_slot_or_session(module, session):
    closed = module.open("rsa")
    closed.call("CloseSession")
    for function in IN_A_SLOT:
        for slot in (4, UNAVAILABLE):
            assert module.code(function, slot, *NULLS) == "CKR_SLOT_ID_INVALID", function
    for function in IN_A_SESSION:
        for handle in (0, closed.handle, session.handle + (1 << 32), UNAVAILABLE):
            assert module.code(function, handle, *NULLS) == "CKR_SESSION_HANDLE_INVALID", function
    for function in IN_AN_OPERATION:
        assert session.code(function, *NULLS) == IDLE, function


def test_the_other_functions_are_there_and_say_so(module, session):
    always = ("Initialize", "Finalize", "GetInfo", "GetFunctionList", "GetSlotList")
    others = module.functions.keys() - {*always, *IN_A_SLOT, *IN_A_SESSION}
    assert len(others) == 35
    for function in others:
        is_legacy = function in ("GetFunctionStatus", "CancelFunction")
        expected = "CKR_FUNCTION_NOT_PARALLEL" if is_legacy else "CKR_FUNCTION_NOT_SUPPORTED"
        assert session.code(function, *NULLS) == expected, function


def test_null_pointers(module, session):
    for function in ("GetInfo", "GetFunctionList", "GetSlotList", *IN_A_SLOT[:-1]):
        assert module.code(function, *NULLS) == BAD, function
    for function in ("GetSessionInfo", "DigestInit", "SignInit", "VerifyInit", "DecryptInit"):
        assert session.code(function, *NULLS) == BAD, function
    assert session.code("GetAttributeValue", session.public, None, 1) == BAD
    assert session.code("FindObjectsInit", None, 1) == BAD
    no_value = byref(Triple(number("CKA_ID"), None, 20))
    assert session.code("FindObjectsInit", no_value, 1) == "CKR_ATTRIBUTE_VALUE_INVALID"

    room, size = ctypes.create_string_buffer(256), c_ulong(256)
    beginnings = {
        "Digest": (mechanism("CKM_SHA256"),),
        "Sign": (mechanism(RSA), session.private),
        "Verify": (mechanism(RSA), session.public),
        "Decrypt": (mechanism("CKM_RSA_PKCS"), session.private),
    }
    for kind, beginning in beginnings.items():
        ending = (room, 256) if kind == "Verify" else (room, byref(size))
        broken = (None, 256) if kind == "Verify" else (room, None)
        steps = [(kind, None, 1, *ending), (kind, DATA, len(DATA), *broken)]
        if kind != "Decrypt":
            steps += [(f"{kind}Update", None, 1), (f"{kind}Final", *broken)]
        for step in steps:
            size.value = 256
            session.call(f"{kind}Init", *beginning)
            assert session.code(f"{kind}Init", *beginning) == ACTIVE
            assert (session.code(*step), session.code(*step)) == (BAD, IDLE), step


def test_an_operation_that_is_called_active_goes_on(session):
    room, size = ctypes.create_string_buffer(256), c_ulong(256)
    for kind, beginning, ending in (
        ("Digest", (mechanism("CKM_SHA256"),), byref(size)),
        ("Sign", (mechanism(RSA), session.private), byref(size)),
        ("Verify", (mechanism(RSA), session.public), 256),
    ):
        size.value = 256
        session.call(f"{kind}Init", *beginning)
        session.call(f"{kind}Update", DATA, len(DATA))
        assert session.code(kind, DATA, len(DATA), room, ending) == ACTIVE
        session.call(f"{kind}Update", DATA, len(DATA))
    assert session.output("DigestFinal") == hashlib.sha256(DATA * 2).digest()


def test_lists_tell_their_length_and_write_nothing_past_the_end(module):
    for function in ("GetSlotList", "GetMechanismList"):
        whole = module.listing(function, 1)
        room, count = (c_ulong * len(whole))(*[99] * len(whole)), c_ulong(len(whole) - 1)
        assert module.code(function, 1, room, byref(count)) == SMALL
        assert (count.value, room[-1]) == (len(whole), 99)


def test_information_is_padded_with_blanks(module):
    major, minor, maker, _, description = module.info("GetInfo", "BB32sL32s2x")
    assert (major, minor, maker) == (2, 40, b"Hermes".ljust(32))
    assert b"\0" not in description
    name, _, flags = module.info("GetSlotInfo", "64s32sL4x", 1)
    assert (name, flags) == (b"ec".ljust(64), number("CKF_TOKEN_PRESENT"))
    wanted = ("CKF_TOKEN_INITIALIZED", "CKF_USER_PIN_INITIALIZED", "CKF_WRITE_PROTECTED")
    assert module.token_info(1).flags == sum(map(number, wanted))
    assert module.token_info(1).serial != module.token_info(2).serial


def test_sessions_and_logins(module, session):
    def state(of):
        return module.info("GetSessionInfo", "4L", of.handle)[:2]

    no_flags = (session.slot, 0, None, None, byref(c_ulong()))
    assert module.code("OpenSession", *no_flags) == "CKR_SESSION_PARALLEL_NOT_SUPPORTED"
    writing, elsewhere = module.open("rsa", "CKF_RW_SESSION"), module.open("ec")
    assert module.token_info(session.slot).sessions == (2, 1)
    assert session.code("Login", 99, None, 0) == "CKR_USER_TYPE_INVALID"
    for pin in (b"1234", b"another", None):
        session.call("Login", "CKU_USER", pin, len(pin or b""))
    assert state(writing) == (session.slot, number("CKS_RW_USER_FUNCTIONS"))
    assert state(elsewhere) == (elsewhere.slot, number("CKS_RO_PUBLIC_SESSION"))
    writing.call("Logout")
    assert session.code("Logout") == elsewhere.code("Logout") == "CKR_USER_NOT_LOGGED_IN"
    assert state(session)[1] == number("CKS_RO_PUBLIC_SESSION")

    session.call("Login", "CKU_USER", None, 0)
    session.call("SignInit", mechanism(RSA), session.private)
    module.call("CloseAllSessions", session.slot)
    assert module.token_info(session.slot).sessions == (0, 0)
    assert writing.code("CloseSession") == "CKR_SESSION_HANDLE_INVALID"
    assert state(module.open("rsa"))[1] == state(elsewhere)[1]


def test_one_attribute_that_fails_does_not_stop_the_others(session):
    def ask(**rooms):
        asked = template(**{name: b"?" * size for name, size in rooms.items()}, LABEL=b"?" * 8)
        code = session.code("GetAttributeValue", session.private, asked, len(asked))
        assert [each.len for each in asked] == [UNAVAILABLE, 3]
        assert asked[1].data == b"rsa?????"
        return code

    assert ask(EC_POINT=200) == "CKR_ATTRIBUTE_TYPE_INVALID"
    assert ask(PRIVATE_EXPONENT=256) == "CKR_ATTRIBUTE_SENSITIVE"
    assert ask(MODULUS=255) == SMALL


def test_searches(session):
    key_id = session.attribute(session.public, "ID")
    assert len(session.find()) == len(session.find(ID=key_id, LABEL=b"rsa", TOKEN=True)) == 3
    assert session.find(SIGN=True) == [session.private]
    assert session.find(KEY_TYPE="CKK_RSA") == [session.private, session.public]
    for none in ({"LABEL": b"rs"}, {"LABEL": b""}, {"PRIME_1": b""}, {"ID": key_id + b"0"}):
        assert session.find(**none) == []
    session.call("FindObjectsInit", None, 0)
    assert session.code("FindObjectsInit", None, 0) == ACTIVE
    room, count = (c_ulong * 8)(), c_ulong()
    assert session.code("FindObjects", None, 8, byref(count)) == BAD
    assert session.code("FindObjects", room, 8, None) == BAD
    session.call("FindObjects", room, 8, byref(count))
    assert count.value == 3


def test_a_handle_is_good_only_on_its_own_token(module, session):
    (certificate,) = session.find(CLASS="CKO_CERTIFICATE")
    for handle in (0, module.open("signs").private, module.open("ec").public, UNAVAILABLE):
        assert session.code("SignInit", mechanism(RSA), handle) == "CKR_KEY_HANDLE_INVALID"
        assert session.code("GetAttributeValue", handle, None, 0) == "CKR_OBJECT_HANDLE_INVALID"
    assert session.code("SignInit", mechanism(RSA), certificate) == "CKR_KEY_HANDLE_INVALID"


def test_bad_mechanisms_and_parameters(session):
    pss, oaep = "CKM_RSA_PKCS_PSS", "CKM_RSA_PKCS_OAEP"
    sha256 = ("CKM_SHA256", "CKG_MGF1_SHA256")
    mistakes = {
        "CKR_MECHANISM_INVALID": [
            ("Sign", "CKM_RSA_X_509"),
            ("Decrypt", "CKM_RSA_X_509"),
            ("Sign", oaep),
            ("Sign", "CKM_SHA256"),
            ("Decrypt", RSA),
            ("Digest", RSA),
        ],
        "CKR_KEY_TYPE_INCONSISTENT": [("Sign", "CKM_ECDSA")],
        "CKR_MECHANISM_PARAM_INVALID": [
            ("Sign", RSA, b"?"),
            ("Digest", "CKM_SHA256", b"?"),
            ("Sign", pss),
            ("Sign", pss, words(*sha256)),
            ("Sign", pss, words(*sha256, 223)),
            ("Sign", pss, words(*sha256, UNAVAILABLE)),
            ("Sign", pss, words("CKM_MD5", "CKG_MGF1_SHA256", 0)),
            ("Sign", pss, words("CKM_SHA256", 99, 0)),
            ("Sign", "CKM_SHA384_RSA_PKCS_PSS", words(*sha256, 32)),
            ("Decrypt", oaep),
            ("Decrypt", oaep, words(*sha256, 2, 0, 0)),
            ("Decrypt", oaep, words(*sha256, "CKZ_DATA_SPECIFIED", 0, 5)),
        ],
    }
    for code, rows in mistakes.items():
        for kind, *chosen in rows:
            assert session.code(f"{kind}Init", mechanism(*chosen), session.private) == code, chosen
    session.call("SignInit", mechanism(pss, words(*sha256, 222)), session.private)


@pytest.mark.parametrize(
    ("label", "uses"), [("rsa", "SIGN DECRYPT"), ("signs", "SIGN"), ("decrypts", "DECRYPT")]
)
def test_a_token_offers_only_what_its_key_file_may_do(module, label, uses):
    session = module.open(label)
    forbidden = "CKR_KEY_FUNCTION_NOT_PERMITTED"
    _, _, flags = module.info("GetMechanismInfo", "3L", session.slot, "CKM_RSA_PKCS")
    for use in ("SIGN", "DECRYPT"):
        begin = (f"{use.title()}Init", mechanism("CKM_RSA_PKCS"))
        assert session.attribute(session.private, use) == bytes([use in uses])
        assert bool(flags & number(f"CKF_{use}")) == (use in uses)
        assert session.code(*begin, session.public) == forbidden
        assert session.code(*begin, session.private) == (OK if use in uses else forbidden)
    listed = module.listing("GetMechanismList", session.slot)
    assert (number("CKM_RSA_PKCS_OAEP") in listed) == ("DECRYPT" in uses)
    room = ctypes.create_string_buffer(3 * cryptoki.WORD)
    for name, value in cryptoki.numbers().items():
        if name.startswith("CKM_"):
            code = module.code("GetMechanismInfo", session.slot, value, room)
            assert code == (OK if value in listed else "CKR_MECHANISM_INVALID"), name


def test_input_of_a_wrong_length_never_reaches_the_nodes(module, session):
    pss = words("CKM_SHA256", "CKG_MGF1_SHA256", 32)
    for signer, name, data, parameter in [
        (session, "CKM_RSA_PKCS", bytes(65), b""),
        (session, "CKM_RSA_PKCS", bytes(5000), b""),
        (session, "CKM_RSA_PKCS_PSS", bytes(31), pss),
        (module.open("ec"), "CKM_ECDSA", b"", b""),
    ]:
        with pytest.raises(cryptoki.Failure, match="CKR_DATA_LEN_RANGE"):
            signer.sign(name, data, parameter)
    assert session.verify(RSA, DATA, bytes(255)) == "CKR_SIGNATURE_LEN_RANGE"
    assert session.verify("CKM_RSA_PKCS", bytes(246), bytes(256)) == "CKR_DATA_LEN_RANGE"
    with pytest.raises(cryptoki.Failure, match="CKR_ENCRYPTED_DATA_LEN_RANGE"):
        session.decrypt("CKM_RSA_PKCS", bytes(255))
    with pytest.raises(cryptoki.Failure, match="CKR_ENCRYPTED_DATA_INVALID"):
        session.decrypt("CKM_RSA_PKCS", b"\xff" * 256)


@pytest.mark.parametrize("name", ["SHA_1", "SHA224", "SHA256", "SHA384", "SHA512"])
def test_digests(session, name):
    expected = hashlib.new(name.replace("_", ""), DATA).digest()
    room, size = ctypes.create_string_buffer(64), c_ulong(len(expected) - 1)
    session.call("DigestInit", mechanism(f"CKM_{name}"))
    assert session.code("Digest", DATA, len(DATA), room, byref(size)) == SMALL
    assert session.output("Digest", DATA, len(DATA)) == expected
    for ending in ("DigestFinal", "Digest"):
        session.call("DigestInit", mechanism(f"CKM_{name}"))
        for part in (DATA[:5], None, DATA[5:]):
            session.call("DigestUpdate", part, len(part or b""))
        if ending == "Digest":
            assert session.code("Digest", DATA, len(DATA), room, byref(size)) == ACTIVE
        else:
            assert session.output("DigestFinal") == expected
