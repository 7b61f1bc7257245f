"""A job process that starts cold. Its argument is the descriptor of its channel."""

import sys

from rlyard_workers.job_process.duty import serve

serve(int(sys.argv[1]))
