"""The experiments, in the order they run. Each fills an Outcome with tables and targets."""

import rig  # noqa: F401 (it puts the harness on the path)

from . import (
    arithmetic,
    footprint,
    front_ends,
    limits,
    overload,
    resharing,
    scaling,
    servers,
    signing,
    stocks,
    worker_speed,
    worker_stress,
)

EXPERIMENTS = {
    "rsa": signing.rsa,
    "p256": signing.p256,
    "ed25519": signing.ed25519,
    "pkcs11": front_ends.pkcs11,
    "sites": worker_stress.many_sites,
    "outage": worker_stress.outage,
    "module-delay": worker_speed.at_a_distance,
    "burst": worker_stress.burst,
    "module-cost": worker_speed.with_ordinary_keys,
    "threads": scaling.threads,
    "server-cpu": worker_speed.server_cpu,
    "first": signing.first,
    "servers": servers.against_local_key,
    "reshare-load": servers.while_resharing,
    "idle": footprint.idle,
    "many-keys": footprint.many_keys,
    "split": limits.split,
    "limits": limits.limits,
    "kernels": arithmetic.kernels,
    "circl": arithmetic.circl,
    "sharing": scaling.sharing,
    "callers": scaling.callers,
    "overload": overload.three_times_capacity,
    "reshare": resharing.by_size,
    "link-keys": resharing.with_link_keys,
    "backup": footprint.backup,
    "ecdsa": scaling.ecdsa,
    "delay": scaling.delay,
    "far-reshare": stocks.far_reshare,
    "ec-keys": stocks.many_keys,
    "reboot": stocks.reboot,
}

# Other names that --only takes.
GROUPS = {
    "server-cost": [
        "sites",
        "outage",
        "module-delay",
        "burst",
        "module-cost",
        "threads",
        "server-cpu",
        "first",
    ],
    "clients": ["callers"],  # its name in version 0.1.0
}
