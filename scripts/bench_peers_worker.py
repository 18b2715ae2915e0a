"""Train a peer for bench_peers.py. This runs in the peers' environment, which has no mlf.

python bench_peers_worker.py PEER FOLDER N_SPLITS COST...

Split i is read from FOLDER/i-{X,Y,new}.npz. Its scores for each cost go to FOLDER/i-scores.npy.
Prints JSON: the package's version, and the CPU seconds of each cost.
"""

import argparse
import json
import tempfile
import time
from importlib.metadata import version

import numpy as np
from scipy import sparse


def scores_of(peer, X, Y, new, cost):
    from libmultilabel import linear
    from napkinxc.models import PLT

    if peer != "napkinxc":
        np.random.seed(0)  # for its inner folds
        model = getattr(linear, peer)(Y, X, options=f"-c {cost} -B 1 -m 1", verbose=False)
        return model.predict_values(new)
    scores = np.zeros((new.shape[0], Y.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        model = PLT(folder, liblinear_c=cost, threads=1, seed=0)
        model.fit(X, [row.indices.tolist() for row in Y])
        for row, pairs in zip(scores, model.predict_proba(new, top_k=Y.shape[1]), strict=True):
            for label, probability in pairs:
                row[label] = probability
    return scores


def main(peer, folder, n_splits, *costs):
    tiny = sparse.csr_matrix(np.tile(np.eye(2), (6, 1)))
    scores_of(peer, tiny, tiny, tiny, 1.0)  # compiles LIBLINEAR's reader, off the clock
    seconds = [0.0] * len(costs)
    for split in range(int(n_splits)):
        arrays = [sparse.load_npz(f"{folder}/{split}-{name}.npz") for name in ("X", "Y", "new")]
        scores = []
        for place, cost in enumerate(costs):
            start = time.process_time()
            scores.append(scores_of(peer, *arrays, float(cost)))
            seconds[place] += time.process_time() - start
        np.save(f"{folder}/{split}-scores.npy", scores)
    package = peer if peer == "napkinxc" else "libmultilabel"
    print(json.dumps({"version": f"{package} {version(package)}", "seconds": seconds}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="+")
    main(*parser.parse_args().words)
