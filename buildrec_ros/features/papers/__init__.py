"""What the two papers measure: lines, vanishing points, colour and regions."""
