"""hermes-pkcs11.so signs and decrypts as the whole key does, with real nodes."""

import ctypes
import hashlib
import os
import random
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_ulong

import pytest
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, padding, utils
from harness import files, keys, openssl, procfs, wait
from harness.cluster import Cluster
from harness.cryptoki import Failure, mechanism, number, words
from harness.process import run

DATA = b"a message to sign"
RSA = "CKM_SHA256_RSA_PKCS"
HASHES = (hashes.SHA1(), hashes.SHA224(), hashes.SHA256(), hashes.SHA384(), hashes.SHA512())
CURVE_OIDS = {"P-256": "06082a8648ce3d030107", "P-384": "06052b81040022", "P-521": "06052b81040023"}


def whole(key):
    return serialization.load_pem_private_key(key.path.read_bytes(), None)


def digest(algorithm):
    return hashlib.new(algorithm.name, DATA).digest()


def hash_pair(algorithm, mask):
    """The first two members of the parameters of PSS and OAEP."""
    return f"CKM_{algorithm.name.upper()}".replace("SHA1", "SHA_1"), f"CKG_MGF1_{mask.name.upper()}"


def assert_verifies(session, name, data, signature, parameter=b""):
    assert session.verify(name, data, signature, parameter) == "CKR_OK"
    for wrong in ((files.flip_a_bit(data), signature), (data, files.flip_a_bit(signature))):
        assert session.verify(name, *wrong, parameter) == "CKR_SIGNATURE_INVALID"


def assert_both_keys_have(session, **attributes):
    assert session.find(**attributes) == [session.private, session.public]


@pytest.mark.parametrize("bits", [2048, 2050])
def test_rsa_signatures_are_the_whole_keys(cluster, tokens, bits):
    key = keys.rsa(bits)
    session, original = tokens.open(cluster.split(key)), whole(key)
    public = original.public_key()
    modulus = public.public_numbers().n.to_bytes((bits + 7) // 8, "big")
    assert_both_keys_have(session, MODULUS=modulus, MODULUS_BITS=bits, PUBLIC_EXPONENT=b"\1\0\1")
    assert_both_keys_have(session, ID=hashlib.sha1(modulus).digest(), KEY_TYPE="CKK_RSA")
    for algorithm in HASHES:
        name = f"CKM_{algorithm.name.upper()}_RSA_PKCS"
        expected = original.sign(DATA, padding.PKCS1v15(), algorithm)
        block = pow(int.from_bytes(expected, "big"), 65537, public.public_numbers().n)
        digest_info = block.to_bytes(len(modulus), "big")[1:].partition(b"\0")[2]
        assert session.sign(name, DATA) == session.sign("CKM_RSA_PKCS", digest_info) == expected
        assert_verifies(session, name, DATA, expected)
        assert_verifies(session, "CKM_RSA_PKCS", digest_info, expected)

        for mask, salt in ((algorithm, algorithm.digest_size), (HASHES[0], 0)):
            pss = words(*hash_pair(algorithm, mask), salt)
            made = session.sign("CKM_RSA_PKCS_PSS", digest(algorithm), pss)
            public.verify(made, DATA, padding.PSS(padding.MGF1(mask), salt), algorithm)
            assert (session.sign(f"{name}_PSS", DATA, pss) == made) == (salt == 0)
            assert_verifies(session, f"{name}_PSS", DATA, made, pss)

    for bare in (random.randbytes(36), random.randbytes(64)):
        expected = run("openssl", "pkeyutl", "-sign", "-inkey", key.path, stdin=bare).output
        assert session.sign("CKM_RSA_PKCS", bare) == expected
    with pytest.raises(Failure, match="CKR_DATA_LEN_RANGE"):
        session.sign("CKM_RSA_PKCS", b"\x31" + digest_info[1:])


def test_an_rsa_pss_key_keeps_its_restrictions(lab, cluster, tokens):
    options = ("md:sha384", "mgf1_md:sha256", "saltlen:40")
    key = keys.rsa_pss(*(f"rsa_pss_keygen_{option}" for option in options))
    session = tokens.open(cluster.split(key), key.cert)
    assert len(session.certificates()) == 1
    allowed = words("CKM_SHA384", "CKG_MGF1_SHA256", 40)
    made = session.sign("CKM_SHA384_RSA_PKCS_PSS", DATA, allowed)
    openssl.assert_verifies(lab, key, made, "-sha384", message=DATA)
    assert_verifies(session, "CKM_SHA384_RSA_PKCS_PSS", DATA, made, allowed)
    for forbidden in (
        words("CKM_SHA384", "CKG_MGF1_SHA256", 39),
        words("CKM_SHA384", "CKG_MGF1_SHA384", 40),
        words("CKM_SHA256", "CKG_MGF1_SHA256", 40),
    ):
        code = session.code("SignInit", mechanism("CKM_RSA_PKCS_PSS", forbidden), session.private)
        assert code == "CKR_MECHANISM_PARAM_INVALID"
    assert number(RSA) not in session.module.listing("GetMechanismList", session.slot)
    assert session.code("SignInit", mechanism(RSA), session.private) == "CKR_KEY_TYPE_INCONSISTENT"


@pytest.mark.parametrize("curve", keys.CURVES)
def test_ecdsa(cluster, tokens, curve):
    session, original = tokens.open(cluster.split(keys.ec(curve))), whole(keys.ec(curve))
    public, width = original.public_key(), (original.key_size + 7) // 8
    point = public.public_bytes(
        serialization.Encoding.X962, serialization.PublicFormat.UncompressedPoint
    )
    wrapped = (b"\4\x81" if len(point) > 127 else b"\4") + bytes([len(point)]) + point
    assert_both_keys_have(session, EC_POINT=wrapped, EC_PARAMS=bytes.fromhex(CURVE_OIDS[curve]))
    assert_both_keys_have(session, ID=hashlib.sha1(point).digest(), KEY_TYPE="CKK_EC")
    for algorithm in HASHES:
        name = f"CKM_ECDSA_{algorithm.name.upper()}"
        for made in (session.sign(name, DATA), session.sign("CKM_ECDSA", digest(algorithm))):
            assert len(made) == 2 * width
            pair = (int.from_bytes(half, "big") for half in (made[:width], made[width:]))
            public.verify(utils.encode_dss_signature(*pair), DATA, ec.ECDSA(algorithm))
        pair = utils.decode_dss_signature(original.sign(DATA, ec.ECDSA(algorithm)))
        assert_verifies(session, name, DATA, b"".join(n.to_bytes(width, "big") for n in pair))
    long = random.randbytes(200)
    assert session.verify("CKM_ECDSA", long[:width], session.sign("CKM_ECDSA", long)) == "CKR_OK"
    assert session.verify("CKM_ECDSA", long, bytes(2 * width)) == "CKR_SIGNATURE_INVALID"


def test_ed25519(cluster, tokens):
    key = keys.ed25519()
    session, original = tokens.open(cluster.split(key), key.cert), whole(key)
    public = original.public_key()
    point = public.public_bytes(serialization.Encoding.Raw, serialization.PublicFormat.Raw)
    assert_both_keys_have(session, EC_POINT=b"\4\x20" + point, EC_PARAMS=b"\6\3\x2b\x65\x70")
    assert_both_keys_have(session, ID=hashlib.sha1(point).digest(), KEY_TYPE="CKK_EC_EDWARDS")
    assert len(session.certificates()) == 1
    longest = random.randbytes(30 * 1024)
    for message in (b"", DATA, longest):
        made = session.sign("CKM_EDDSA", message)
        public.verify(made, message)
        assert session.verify("CKM_EDDSA", message, made) == "CKR_OK"

    too_long = longest + b"?"
    assert_verifies(session, "CKM_EDDSA", too_long, original.sign(too_long))
    with pytest.raises(Failure, match="CKR_DATA_LEN_RANGE"):
        session.sign("CKM_EDDSA", too_long)
    session.call("SignInit", mechanism("CKM_EDDSA"), session.private)
    session.call("SignUpdate", longest, len(longest))
    assert session.code("SignUpdate", b"?", 1) == "CKR_DATA_LEN_RANGE"
    with pytest.raises(Failure, match="CKR_MECHANISM_PARAM_INVALID"):
        session.sign("CKM_EDDSA", DATA, words(1, 0, 0))  # Ed25519ph


def test_a_message_may_come_in_parts(cluster, tokens, key):
    session = tokens.open(cluster.split(key))
    for name, data in ((RSA, random.randbytes(100_000)), ("CKM_RSA_PKCS", DATA)):
        session.call("SignInit", mechanism(name), session.private)
        session.call("VerifyInit", mechanism(name), session.public)
        for part in (data[:7], b"", data[7:]):
            session.call("SignUpdate", part, len(part))
            session.call("VerifyUpdate", part, len(part))
        made = session.output("SignFinal")
        session.call("VerifyFinal", made, len(made))
        assert made == session.sign(name, data)


def test_only_a_call_with_room_asks_the_nodes(lab, tokens, key):
    cluster = Cluster(lab, 2).start(lie="none")
    session = tokens.open(cluster.split(key, "--allow", "sign,decrypt"))
    before = cluster["a"].answers
    room, size = ctypes.create_string_buffer(b"?" * 256, 256), c_ulong(255)
    session.call("SignInit", mechanism(RSA), session.private)
    assert session.code("Sign", DATA, len(DATA), room, byref(size)) == "CKR_BUFFER_TOO_SMALL"
    assert (size.value, room.raw) == (256, b"?" * 256)
    session.call("DecryptInit", mechanism("CKM_RSA_PKCS"), session.private)
    session.call("Decrypt", room, 256, None, byref(size))
    made = session.output("Sign", DATA, len(DATA))
    assert made == whole(key).sign(DATA, padding.PKCS1v15(), hashes.SHA256())
    assert_verifies(session, RSA, DATA, made)
    assert cluster["a"].answers == before + 1


def test_oaep(cluster, tokens, key):
    session = tokens.open(cluster.split(key, "--allow", "decrypt"))
    public, label = whole(key).public_key(), ctypes.create_string_buffer(b"label", 5)
    labelled = ("CKZ_DATA_SPECIFIED", ctypes.addressof(label), 5)
    for algorithm, mask in zip(HASHES, (HASHES[0], *HASHES), strict=False):
        pair = hash_pair(algorithm, mask)
        for message, source in ((DATA, labelled), (b"", (0, 0, 0))):
            oaep = padding.OAEP(padding.MGF1(mask), algorithm, label.raw if source[0] else None)
            ciphertext = public.encrypt(message, oaep)
            assert (
                session.decrypt("CKM_RSA_PKCS_OAEP", ciphertext, words(*pair, *source)) == message
            )
        for wrong, source in ((ciphertext, labelled), (files.flip_a_bit(ciphertext), (0, 0, 0))):
            with pytest.raises(Failure, match="CKR_ENCRYPTED_DATA_INVALID"):
                session.decrypt("CKM_RSA_PKCS_OAEP", wrong, words(*pair, *source))


def test_pkcs1_rejects_implicitly_and_as_the_provider_does(lab, cluster, tokens, key):
    """Two front ends that gave different substitutes would be an oracle together."""
    key_file = cluster.split(key, "--allow", "decrypt")
    session, public = tokens.open(key_file), whole(key).public_key()

    def encrypt(block):
        value = pow(int.from_bytes(block, "big"), 65537, public.public_numbers().n)
        return value.to_bytes(256, "big")

    good = b"\0\2" + b"\xff" * (253 - len(DATA)) + b"\0" + DATA
    assert session.decrypt("CKM_RSA_PKCS", encrypt(good)) == DATA
    substitutes = set()
    for bad in (b"\0\1" + good[2:], b"\1" + good[1:], good[:5] + b"\0" + good[6:], b"\1"):
        made = session.decrypt("CKM_RSA_PKCS", encrypt(bad))
        command = ("pkeyutl", "-decrypt", "-inkey", key_file)
        assert made == openssl.with_provider(lab, *command, stdin=encrypt(bad)).output != DATA
        substitutes.add(made)
    assert len(substitutes) > 1

    room, size = ctypes.create_string_buffer(len(DATA)), c_ulong(len(DATA) - 1)
    session.call("DecryptInit", mechanism("CKM_RSA_PKCS"), session.private)
    for code in ("CKR_BUFFER_TOO_SMALL", "CKR_OK"):
        assert session.code("Decrypt", encrypt(good), 256, room, byref(size)) == code
    assert (size.value, room.raw) == (len(DATA), DATA)


def test_a_session_outlasts_an_outage_but_not_a_revocation(cluster, tokens, key, capfd):
    cluster.split(key)
    session = tokens.open(cluster.grant("web"))
    made = session.sign(RSA, DATA)
    for name in "ab":
        cluster[name].kill()
    with pytest.raises(Failure, match="CKR_DEVICE_ERROR"):
        session.sign(RSA, DATA)
    assert_verifies(session, RSA, DATA, made)
    cluster["a"].start()
    assert session.sign(RSA, DATA) == made
    cluster["b"].start()
    cluster.dealer("revoke", "www", "--client", "web")
    with pytest.raises(Failure, match="CKR_FUNCTION_REJECTED"):
        session.sign(RSA, DATA)
    assert capfd.readouterr() == ("", "")


def test_a_call_that_waits_holds_up_nobody(cluster, tokens, key):
    session = tokens.open(cluster.split(key))
    for node in cluster:
        node.freeze()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(session.sign, RSA, DATA)
        wait.until(lambda: procfs.connections(os.getpid()), "the module to dial")
        assert session.code("SignUpdate", DATA, len(DATA)) == "CKR_OPERATION_ACTIVE"
        assert session.module.open("www").find() == session.find()
        if (child := os.fork()) == 0:
            os._exit(session.code("SignInit", mechanism(RSA), session.private) != "CKR_OK")
        assert os.waitpid(child, 0)[1] == 0
        session.module.call("Finalize", None)
        assert not waiting.done()
        for node in cluster:
            node.thaw()
        assert waiting.result() == whole(key).sign(DATA, padding.PKCS1v15(), hashes.SHA256())


def allocated_bytes():
    process = ctypes.CDLL(None)
    if sanitizers := getattr(process, "__sanitizer_get_current_allocated_bytes", None):
        sanitizers.restype = ctypes.c_size_t
        return sanitizers()
    fields = [("totals", ctypes.c_size_t * 10)]
    process.mallinfo2.restype = type("Usage", (ctypes.Structure,), {"_fields_": fields})
    return process.mallinfo2().totals[7]  # uordblks


def test_a_child_forked_during_a_wait_frees_the_tokens(cluster, tokens, any_key):
    key_file = cluster.split(any_key)
    for index in range(100):
        tokens.add(str(index), key_file)
    session = tokens.load().open(0)
    name = {"rsa": RSA, "ec": "CKM_ECDSA_SHA256", "ed25519": "CKM_EDDSA"}[any_key.kind]
    for node in cluster:
        node.freeze()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(session.sign, name, DATA)
        wait.until(lambda: procfs.connections(os.getpid()), "the module to dial")
        if (child := os.fork()) == 0:
            before = allocated_bytes()
            code = session.module.code("Finalize", None)
            os._exit(code != "CKR_OK" or before - allocated_bytes() < 100 * 1000)
        for node in cluster:
            node.thaw()
        assert os.waitpid(child, 0)[1] == 0
        assert session.verify(name, DATA, waiting.result()) == "CKR_OK"


def test_the_time_out_can_be_set(cluster, tokens, key, monkeypatch):
    """Without the setting's effect, the patient call would give up first."""
    tokens.add("www", cluster.split(key))
    for bad in ("soon", "0", "600001"):
        monkeypatch.setenv("HERMES_HEDGE_MS", bad)
        with pytest.raises(Failure, match="CKR_FUNCTION_FAILED"):
            tokens.load()
    monkeypatch.setenv("HERMES_HEDGE_MS", "")
    patient = tokens.load().open("www")
    for node in cluster:
        node.freeze()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(patient.sign, RSA, DATA)
        wait.until(lambda: procfs.connections(os.getpid()), "the module to dial")
        monkeypatch.setenv("HERMES_TIMEOUT_MS", "50")
        with pytest.raises(Failure, match="CKR_DEVICE_ERROR"):
            tokens.load().open("www").sign(RSA, DATA)
        for node in cluster:
            node.thaw()
        assert waiting.result()
