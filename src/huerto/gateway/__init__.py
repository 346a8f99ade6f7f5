"""The HTTP gateway: any agent's requests in, and the exact tokens of its episodes out."""
