"""What an account may do: logging in, submitting, publishing, and the quotas on them."""
