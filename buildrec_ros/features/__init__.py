"""What is measured in one image: lines, colour, keypoints and embeddings."""
