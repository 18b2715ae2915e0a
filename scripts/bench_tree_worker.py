"""Train a peer for bench_tree.py, on one thread. This runs in an environment without mlf.

python bench_tree_worker.py PEER FOLDER

It reads FOLDER/{X,Y,new}.npz, writes FOLDER/scores.npz, and prints its costs as JSON.
"""

import argparse
import json
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy import sparse

N_BEST = 30


def pairs_of(X):
    for start, end in zip(X.indptr, X.indptr[1:], strict=False):
        yield list(zip(X.indices[start:end].tolist(), X.data[start:end].tolist(), strict=True))


def omikuji_steps(shallow, X, Y, new, folder):
    import omikuji

    with open(folder / "train.txt", "w") as file:
        print(*X.shape, Y.shape[1], file=file)
        for row, labels in zip(pairs_of(X), pairs_of(Y), strict=True):
            names = ",".join(str(label) for label, _ in labels)
            print(names, *(f"{j}:{value:.5f}" for j, value in row), file=file)
    settings, rows = omikuji.Model.default_hyper_param(), list(pairs_of(new))
    if shallow:
        settings.n_trees, settings.max_depth = 1, 3
        settings.cluster_k, settings.cluster_balanced = 100, False
    yield
    model = omikuji.Model.train_on_data(str(folder / "train.txt"), settings, n_threads=1)
    yield
    model.init_prediction_thread_pool(1)
    yield [model.predict(row, top_k=N_BEST) for row in rows]


def napkinxc_steps(X, Y, new, folder):
    from napkinxc.models import PLT

    labels, model = [row.indices.tolist() for row in Y], PLT(str(folder / "plt"), threads=1, seed=0)
    yield
    model.fit(X, labels)
    yield
    yield model.predict_proba(new, top_k=N_BEST)


def main(peer, folder):
    _, Y, new = arrays = [sparse.load_npz(folder / f"{name}.npz") for name in ("X", "Y", "new")]
    if peer == "napkinxc":
        steps = napkinxc_steps(*arrays, folder)
    else:
        steps = omikuji_steps(peer.endswith("shallow"), *arrays, folder)
    (started, _), (trained, _), (done, best) = ((time.process_time(), step) for step in steps)
    flat = np.array([pair for row in best for pair in row])
    parts = flat[:, 1].astype("f"), flat[:, 0].astype(int), np.cumsum([0, *map(len, best)])
    sparse.save_npz(folder / "scores.npz", sparse.csr_matrix(parts, (new.shape[0], Y.shape[1])))
    package = peer.partition("-")[0]
    costs = {"train": trained - started, "rows_a_second": new.shape[0] / (done - trained)}
    print(json.dumps({"version": f"{package} {version(package)}", **costs}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer")
    parser.add_argument("folder", type=Path)
    main(**vars(parser.parse_args()))
