"""The gRPC protocol: methods that parse, call the service layer and return."""

import os

# gRPC's C library would write its own lines, in its own format, into the service's log.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
