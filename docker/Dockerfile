# Three images, built from the root of the checkout:
#   docker build -f docker/Dockerfile --target api -t rlyard:api .    # All but training
#   docker build -f docker/Dockerfile --target cpu -t rlyard:cpu .    # Every command
#   docker build -f docker/Dockerfile --target cuda -t rlyard:cuda .  # The same, with CUDA
# Each installs rlyard last, so a change to the source installs no library again.

ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM $BASE AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Each install names this file: as a variable, it would also pin the requirements of users' bundles.
COPY constraints.txt /etc/rlyard/constraints.txt
RUN useradd --create-home --uid 10001 rlyard && install -d -o rlyard /home/rlyard/.rlyard
WORKDIR /home/rlyard
EXPOSE 8000 50051
ENTRYPOINT ["rlyard"]
CMD ["serve", "--host", "0.0.0.0"]

FROM base AS requirements
WORKDIR /lists
COPY pyproject.toml docker/requirements.py ./
RUN python requirements.py --extras mlflow postgres \
        --without gymnasium numba onnxscript torch > api.txt \
    && python requirements.py --extras all --without torch > worker.txt

# The wheel is copied from here, not mounted, since buildah's cache can miss a change in a mount.
FROM base AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM base AS api-libraries
COPY --from=requirements /lists/api.txt /etc/rlyard/
RUN pip install -c /etc/rlyard/constraints.txt -r /etc/rlyard/api.txt

FROM api-libraries AS api
COPY --from=wheel /wheel /wheel
RUN pip install --no-deps /wheel/*.whl
CMD ["api", "--host", "0.0.0.0"]
USER 10001

FROM api-libraries AS worker-libraries
# MuJoCo draws through EGL, which Mesa provides with no screen or GPU.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libegl1 libgl1 libgl1-mesa-dri libopengl0 \
    && apt-get clean && rm -r /var/lib/apt/lists/*
COPY --from=requirements /lists/worker.txt /etc/rlyard/
RUN pip install -c /etc/rlyard/constraints.txt -r /etc/rlyard/worker.txt

# The last two stages differ only in torch's index and NVIDIA's variable. The kernels go into the
# package's own folder, where any user can read them and no volume hides them.

FROM worker-libraries AS cuda
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# Empty means pip's own index. PyPI's torch brings its CUDA libraries, and the host the driver.
ARG TORCH_INDEX=
RUN pip install -c /etc/rlyard/constraints.txt --no-deps ${TORCH_INDEX:+-i "$TORCH_INDEX"} torch \
    && pip install -c /etc/rlyard/constraints.txt torch
COPY --from=wheel /wheel /wheel
RUN pip install --no-deps /wheel/*.whl && rlyard compile --portable
USER 10001

FROM worker-libraries AS cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install -c /etc/rlyard/constraints.txt --no-deps ${TORCH_INDEX:+-i "$TORCH_INDEX"} torch \
    && pip install -c /etc/rlyard/constraints.txt torch
COPY --from=wheel /wheel /wheel
RUN pip install --no-deps /wheel/*.whl && rlyard compile --portable
USER 10001
