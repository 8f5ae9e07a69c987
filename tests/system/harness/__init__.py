"""Runs real nodes, dealers and servers on loopback for the whole-system tests.

A test takes the `lab` fixture, which owns every process and port, and builds on it:

    cluster = Cluster(lab, 3).start()
    nginx = Nginx(lab, cluster.split(key, threshold=2), key.cert).start()
    with Load(nginx):
        cluster["a"].kill()

HERMES_BUILD names the build directory; the default is build/ in the checkout.
"""
