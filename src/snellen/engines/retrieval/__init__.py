"""Composed image retrieval: ranks from lists or embeddings, and what each query earns by them."""
