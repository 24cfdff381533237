"""What the images alone give: pieces of route, each in a frame and a unit of its own."""
