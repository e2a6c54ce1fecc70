"""Same-owner groups, and the clusters that join them across documents."""
