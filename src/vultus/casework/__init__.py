"""What people add to a gallery: tokens, cases with their reviews, and rating studies."""
