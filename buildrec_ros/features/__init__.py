"""What is measured in one image: keypoints, descriptors and embeddings."""
