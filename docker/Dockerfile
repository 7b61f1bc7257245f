# From the root of the checkout:
#   docker build -f docker/Dockerfile --target cpu -t rlyard:cpu .
#   docker build -f docker/Dockerfile --target cuda -t rlyard:cuda .

FROM python:3.11-slim AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Each install names this file: as a variable, it would also pin the requirements of users' bundles.
COPY constraints.txt /etc/rlyard/constraints.txt
RUN useradd --create-home --uid 10001 rlyard && install -d -o rlyard /home/rlyard/.rlyard
WORKDIR /home/rlyard
EXPOSE 8000 50051
ENTRYPOINT ["rlyard"]
CMD ["serve", "--host", "0.0.0.0"]

FROM base AS wheel
COPY . /source
RUN pip wheel --no-deps --wheel-dir /wheel /source

FROM base AS cuda
# On Linux, torch's ordinary wheel brings its CUDA libraries. The host supplies the driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install -c /etc/rlyard/constraints.txt torch
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install -c /etc/rlyard/constraints.txt "$(echo /wheel/*.whl)[mlflow,mujoco,postgres,video]"
USER 10001

FROM base AS cpu
RUN pip install -c /etc/rlyard/constraints.txt --no-deps torch \
    --index-url https://download.pytorch.org/whl/cpu
RUN --mount=from=wheel,source=/wheel,target=/wheel \
    pip install -c /etc/rlyard/constraints.txt "$(echo /wheel/*.whl)[mlflow,mujoco,postgres,video]"
USER 10001
