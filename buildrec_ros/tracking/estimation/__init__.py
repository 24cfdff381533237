"""The hypotheses of where the robot is, and the arithmetic that carries and weighs them."""
