"""The experiments, in the order they run. Each fills an Outcome with tables and targets."""

import rig  # noqa: F401 (it puts the harness on the path)

from . import arithmetic, footprint, resharing, scaling, servers, signing

EXPERIMENTS = {
    "rsa": signing.rsa,
    "p256": signing.p256,
    "servers": servers.against_local_key,
    "reshare-load": servers.while_resharing,
    "idle": footprint.idle,
    "many-keys": footprint.many_keys,
    "kernels": arithmetic.kernels,
    "first": signing.first,
    "circl": arithmetic.circl,
    "sharing": scaling.sharing,
    "callers": scaling.callers,
    "reshare": resharing.by_size,
    "link-keys": resharing.with_link_keys,
    "backup": footprint.backup,
    "ecdsa": scaling.ecdsa,
    "delay": scaling.delay,
}
