"""What FROST with two signers costs in libsodium alone, which is the floor for Ed25519."""

import ctypes
import ctypes.util
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor


def _mean_cpu(work: Callable[[], object], seconds: float) -> float:
    count, started = 0, time.thread_time()
    while (spent := time.thread_time() - started) < seconds or count == 0:
        work()
        count += 1
    return spent / count


def _times(seconds: float) -> tuple[float, float]:
    sodium = ctypes.CDLL(ctypes.util.find_library("sodium"))
    point, result, secret, signature = (ctypes.create_string_buffer(64) for _ in range(4))
    scalar, length = bytes(range(1, 32)) + b"\1", ctypes.c_ulonglong(32)
    sodium.crypto_sign_seed_keypair(point, secret, scalar)
    sodium.crypto_sign_detached(signature, None, scalar, length, secret)

    def sign() -> None:
        """The other signer's D + rho E with its checks, the own term, and the next commitment."""
        assert sodium.crypto_core_ed25519_is_valid_point(point) == 1
        assert sodium.crypto_scalarmult_ed25519_noclamp(result, scalar, point) == 0
        for _ in range(2):
            sodium.crypto_core_ed25519_add(result, result, point)
        for _ in range(3):
            sodium.crypto_scalarmult_ed25519_base_noclamp(result, scalar)

    def verify() -> None:
        assert sodium.crypto_sign_verify_detached(signature, scalar, length, point) == 0

    return _mean_cpu(sign, seconds), _mean_cpu(verify, seconds / 4)


def bare_times(seconds: float) -> tuple[float, float]:
    """The CPU time of one signer and of the verification, while two processors work as in FROST."""
    with ProcessPoolExecutor(2) as pool:
        signer, verifier = zip(*pool.map(_times, [seconds] * 2))
    return statistics.mean(signer), statistics.mean(verifier)
