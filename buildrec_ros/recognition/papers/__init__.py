"""The two papers' methods. The default method uses none of them."""
