"""Size limits. Those that decide an outcome are also frozen in each prior, so raising one fails no old receipt."""

KIB = 1024
MIB = 1024 * KIB

ANSWER_BYTES = 8 * MIB
ANSWER_DEPTH = 64
FINDINGS = 1000
RESULTS = 10_000  # of a scanner
REPAIR_BYTES = 8 * KIB
INLINE_CORPUS_BYTES = 8 * MIB
CORPUS_FILES = 200_000
CORPUS_FILE_BYTES = 32 * MIB
STDERR_BYTES = 1 * MIB
TRACE_BYTES = 32 * MIB
DRAFT_BYTES = 8 * MIB
TIMEOUT_SECONDS = 3600.0

# What a reader will load. A receipt nests the agent's claim, so it is deeper than an answer.
FILE_BYTES = 96 * MIB
RECORD_DEPTH = 80
SIGNATURE_BYTES = 8 * KIB  # the largest RSA key's takes under 6 KiB
