"""hermes-pkcs11.so in this very process. Names and numbers come from p11-kit's header."""

import ctypes
import functools
import re
import shutil
import struct
from ctypes import byref, c_ulong, c_void_p
from pathlib import Path
from types import SimpleNamespace

from . import build
from .process import run

UNAVAILABLE = c_ulong(-1).value
WORD = ctypes.sizeof(c_ulong)


@functools.cache
def header():
    folder = run("pkg-config", "--variable=includedir", "p11-kit-1").stdout.strip()
    return Path(folder, "p11-kit-1/p11-kit/pkcs11.h").read_text()


@functools.cache
def numbers():
    rows = re.findall(
        r"^#define (CK[A-Z]_\w+)\s+\(?(0x\w+?|\d+)U?L(?: << (\d+))?\b", header(), re.M
    )
    return {name: int(value, 0) << int(shift or 0) for name, value, shift in rows}


@functools.cache
def code_names():
    return {value: name for name, value in numbers().items() if name.startswith("CKR_")}


def number(name):
    return numbers()[name] if isinstance(name, str) else name


def words(*values):
    """A structure whose members are all numbers or pointers."""
    return struct.pack(f"{len(values)}L", *map(number, values))


class Triple(ctypes.Structure):
    """The layout of both CK_MECHANISM and CK_ATTRIBUTE."""

    _fields_ = (("type", c_ulong), ("data", ctypes.c_char_p), ("len", c_ulong))


def mechanism(name, parameter=b""):
    return byref(Triple(number(name), parameter or None, len(parameter)))


def template(**attributes):
    def encode(value):
        if isinstance(value, bool):
            return bytes([value])
        return value if isinstance(value, bytes) else words(value)

    rows = [(number(f"CKA_{name}"), encode(value)) for name, value in attributes.items()]
    return (Triple * len(rows))(*(Triple(name, value, len(value)) for name, value in rows))


class Failure(Exception):
    """Its text is the name of the code."""


class Module:
    def __init__(self):
        table = ctypes.POINTER(c_void_p)()
        assert ctypes.CDLL(str(build.PKCS11)).C_GetFunctionList(byref(table)) == 0
        listed = re.search(r"^struct ck_function_list\n\{(.*?)^\}", header(), re.M | re.S)[1]
        self.functions = {
            name: ctypes.CFUNCTYPE(c_ulong)(table[1 + index])
            for index, name in enumerate(re.findall(r" C_(\w+);", listed))
        }

    def code(self, function, *arguments):
        """Returns the name of the result. An argument that is text names a number."""
        widened = [c_ulong(number(a)) if isinstance(a, (int, str)) else a for a in arguments]
        return code_names()[self.functions[function](*widened)]

    def call(self, function, *arguments):
        if (code := self.code(function, *arguments)) != "CKR_OK":
            raise Failure(code)

    def listing(self, function, *arguments):
        count = c_ulong()
        self.call(function, *arguments, None, byref(count))
        items = (c_ulong * count.value)()
        self.call(function, *arguments, items, byref(count))
        return list(items)

    def info(self, function, layout, *arguments):
        room = ctypes.create_string_buffer(struct.calcsize(f"{layout}0L"))
        self.call(function, *arguments, room)
        return struct.unpack_from(layout, room.raw)

    def token_info(self, slot):
        label, _, _, serial, flags, _, sessions, _, writing, *_ = self.info(
            "GetTokenInfo", "32s32s16s16s11L4B16s", slot
        )
        return SimpleNamespace(
            label=label.decode().rstrip(" "),
            serial=serial,
            flags=flags,
            sessions=(sessions, writing),
        )

    def labels(self):
        return [self.token_info(slot).label for slot in self.listing("GetSlotList", 1)]

    def open(self, token, *flags):
        """`token` is a label or a slot."""
        slot = self.labels().index(token) if isinstance(token, str) else token
        handle = c_ulong()
        all_flags = sum(map(number, ("CKF_SERIAL_SESSION", *flags)))
        self.call("OpenSession", slot, all_flags, None, None, byref(handle))
        return Session(self, slot, handle.value)


class Session:
    def __init__(self, module, slot, handle):
        self.module, self.slot, self.handle = module, slot, handle
        (self.private,) = self.find(CLASS="CKO_PRIVATE_KEY")
        (self.public,) = self.find(CLASS="CKO_PUBLIC_KEY")

    def code(self, function, *arguments):
        return self.module.code(function, self.handle, *arguments)

    def call(self, function, *arguments):
        self.module.call(function, self.handle, *arguments)

    def find(self, **attributes):
        """It takes one at a time."""
        found, handle, count = [], c_ulong(), c_ulong(1)
        self.call("FindObjectsInit", template(**attributes), len(attributes))
        while count.value:
            self.call("FindObjects", byref(handle), 1, byref(count))
            found += [handle.value] * count.value
        self.call("FindObjectsFinal")
        return found

    def attribute(self, handle, name):
        asked = Triple(number(f"CKA_{name}"))
        self.call("GetAttributeValue", handle, byref(asked), 1)
        room = ctypes.create_string_buffer(asked.len)
        asked.data = ctypes.cast(room, ctypes.c_char_p)
        self.call("GetAttributeValue", handle, byref(asked), 1)
        return room.raw

    def certificates(self):
        return [self.attribute(each, "VALUE") for each in self.find(CLASS="CKO_CERTIFICATE")]

    def output(self, function, *arguments):
        """Asks for the size, and then for the result in exactly that much room."""
        size = c_ulong()
        self.call(function, *arguments, None, byref(size))
        room = ctypes.create_string_buffer(size.value)
        self.call(function, *arguments, room, byref(size))
        return room.raw[: size.value]

    def sign(self, name, data, parameter=b""):
        self.call("SignInit", mechanism(name, parameter), self.private)
        return self.output("Sign", data, len(data))

    def verify(self, name, data, signature, parameter=b""):
        """Returns the code."""
        self.call("VerifyInit", mechanism(name, parameter), self.public)
        return self.code("Verify", data, len(data), signature, len(signature))

    def decrypt(self, name, ciphertext, parameter=b""):
        self.call("DecryptInit", mechanism(name, parameter), self.private)
        return self.output("Decrypt", ciphertext, len(ciphertext))


class KeyDirectory:
    def __init__(self, path):
        self.path = path
        self._module = None

    def add(self, name, key_file, certificate=None):
        """Returns the copy of the key file."""
        if certificate:
            shutil.copy(certificate, self.path / f"{name}.crt")
        return Path(shutil.copy(key_file, self.path / f"{name}.key"))

    @property
    def module(self):
        """It may not be initialized."""
        self._module = self._module or Module()
        return self._module

    def load(self):
        """Returns the module, which has read the directory anew."""
        self.close()
        self.module.call("Initialize", None)
        return self.module

    def open(self, key_file, certificate=None):
        """A session with a token for this key file."""
        self.add("www", key_file, certificate)
        return self.load().open("www")

    def close(self):
        if self._module:
            self._module.code("Finalize", None)
