import numpy as np, scipy.sparse as sp, os
def draw_features(rng, graph, count, recipe):
    real=graph.features.to_scipy()
    if recipe == "literal":
        noise = rng.standard_normal((count, real.shape[1]))
        return sp.csr_array((real.mean(axis=0) + noise).astype(np.float32))
    don=os.environ.get("DON","")
    pool=np.arange(graph.num_nodes)
    known=np.r_[graph.idx_train,graph.idx_val];L=graph.labels
    if don=="train": return real[np.resize(rng.permutation(graph.idx_train),count)]
    if don=="big": return real[np.resize(np.r_[rng.permutation(graph.idx_train[L[graph.idx_train]==np.bincount(L[known]).argmax()])],count)]
    if don=="long": return real[np.argsort(-np.diff(real.indptr))[:count]]
    if don=="short": return real[np.argsort(np.diff(real.indptr))[:count]]
    if don=="same": return real[np.full(count,rng.choice(pool))]
    return real[rng.choice(pool,count,replace=False)]
