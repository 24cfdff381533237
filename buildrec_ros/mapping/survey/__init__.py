"""From a recording with no poses to the posed views of a map."""
