"""A bag of words with soft assignment (Pancoast and Akbacak 2014)."""

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from omg.features.codebooks.codebook import ROWS_PER_WORD, Arrays, Codebook
from omg.features.pooling import Values

ITERATIONS = 50


class Words(Codebook):
    """(words,): each descriptor shares a weight of 1 among its nearest words, by a Gaussian."""

    words: PositiveInt = 1024
    nearest: PositiveInt = 5
    softness: PositiveFloat = 0.5  # the Gaussian's deviation, over the RMS distance to a word

    def learn(self, sample: Values, seed: int) -> Arrays:
        scaler = StandardScaler().fit(sample)
        count = min(self.words, len(sample) // ROWS_PER_WORD)
        kmeans = KMeans(count, init="random", n_init=1, max_iter=ITERATIONS, random_state=seed)
        with threadpool_limits(1):  # threads add up in any order, which changes the result
            kmeans.fit(scaler.transform(sample))
        arrays = {
            "centre": scaler.mean_,
            "spread": scaler.scale_,
            "words": kmeans.cluster_centers_,
            "variance": [max(self.softness**2 * kmeans.inertia_ / len(sample), 1e-6)],
        }
        return {name: np.ascontiguousarray(array, np.float32) for name, array in arrays.items()}

    def statistics(self, arrays: Arrays, descriptors: Values) -> Values:
        x, words = (descriptors - arrays["centre"]) / arrays["spread"], arrays["words"]
        distances = euclidean_distances(x, words, squared=True)
        count = min(self.nearest, len(words))
        nearest = distances.argpartition(count - 1, axis=1)[:, :count]
        logs = np.take_along_axis(distances, nearest, axis=1) / (-2 * arrays["variance"])
        shares = softmax(logs, axis=1)
        return np.bincount(nearest.ravel(), shares.ravel(), len(words)).astype(np.float32)

    def width(self, arrays: Arrays) -> int:
        return len(arrays["words"])
