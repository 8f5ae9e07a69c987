"""The PKCS#11 module against the provider, and against SoftHSM in another process."""

import json
import shutil

from harness import build, keys
from harness.process import run
from rig import clusters, softhsm
from rig.measure import US
from rig.plans import Plan
from rig.results import Outcome


def pkcs11(plan: Plan, out: Outcome) -> None:
    table = out.table(
        "pkcs11",
        "Latency through each front end",
        key="Key",
        provider_us="Provider, µs",
        module_us="PKCS#11, µs",
        softhsm_us="SoftHSM behind p11-kit, µs",
    )
    for name, make in {**clusters.KEYS, "Ed25519": keys.ed25519}.items():
        with clusters.running_cluster() as cluster:
            lab = cluster.lab
            key_dir = lab.folder("keys")
            key_file = shutil.copy(cluster.split(make()), key_dir)
            env = {**lab.provider_env, "HERMES_KEY_DIR": str(key_dir)}
            modules = [build.PKCS11]
            if name in softhsm.KEY_TYPES:
                env.update(softhsm.serve(lab, name))
                modules.append(softhsm.client_module())
            program = (clusters.PROGRAMS / "bench-front-ends", 4 * plan.seconds, key_file)
            printed = run(*program, softhsm.PIN, *modules, env=env)
        provider, module, *others = json.loads(printed.stdout)
        table.add(name, US * provider, US * module, US * others[0] if others else None)
        figure = f"{name} latency through PKCS#11, against the provider's"
        out.target(figure, 100 * module / provider, "%", 110)
