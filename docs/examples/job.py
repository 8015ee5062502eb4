"""Ranks find each other under a schema hash, and average their weights.

Run it as: dhttool run -n 2 -- python job.py
"""

import hivekad
import numpy as np

launch = hivekad.Launch.from_environment()
weights = np.full(2, launch.rank, np.float32)

with launch.start_dht() as dht:
    endpoint = hivekad.Endpoint(dht)
    endpoint.add_stream_handler("weights", lambda caller, stream: stream.send_tensors([weights]))
    barrier = hivekad.Barrier(dht, "step", launch.rank, launch.size, job=launch.job)

    key = hivekad.schema_hash(weights)
    dht.keep_alive(key, dht.get_visible_maddrs(), subkey=str(dht.peer_id))
    barrier.wait()

    total = weights.copy()
    found = dht.get(key, latest=True)
    peers = found.value if found else {}
    for peer_id, (addresses, _) in peers.items():
        if peer_id != dht.peer_id:
            with endpoint.open_stream(peer_id, "weights", addresses=addresses) as stream:
                total += np.asarray(stream.receive_tensors()[0])

    mean = (total / len(peers)).tolist()
    print(f"rank {launch.rank} met {len(peers)} peers, and has the mean {mean}")
    barrier.wait()  # Others may still want our weights.
