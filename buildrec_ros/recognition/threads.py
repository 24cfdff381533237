"""How many cores the work may take."""

import os

import cv2
import faiss
from threadpoolctl import threadpool_limits


def limit_threads(count: int) -> None:
    """Keep recognition in this process to `count` threads; 0 allows every core."""
    count = count or len(os.sched_getaffinity(0))
    cv2.setNumThreads(count)
    faiss.omp_set_num_threads(count)
    threadpool_limits(count)
