"""What is known across documents. Each store is rebuilt from its topics."""
