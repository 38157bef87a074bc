"""The evaluation server: routes, accounts, quotas, the job queue and storage."""
