FROM python:3.11-slim

# An SVG's text is drawn with the system's fonts, and the base image has none.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/*

# PyPI's torch would bring several gigabytes of CUDA libraries.
RUN pip install --no-cache-dir torch torchvision --index-url https://download.pytorch.org/whl/cpu
RUN --mount=type=bind,target=/src --mount=type=cache,target=/root/.cache/pip \
    pip install "/src[audio,heic,postgres]"

# A new volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 1000 --create-home inkseek \
    && install --directory --owner inkseek --group inkseek --mode 700 /data /models
USER 1000:1000
WORKDIR /home/inkseek

ENV INKSEEK_DATA=/data \
    INKSEEK_CACHE=/models/inkseek \
    HF_HOME=/models/huggingface
VOLUME ["/data", "/models"]
EXPOSE 8000

# Unlike urllib, http.client ignores the proxy that a container may be given.
HEALTHCHECK --start-period=60s --timeout=10s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]

ENTRYPOINT ["inkseek"]
CMD ["serve", "--host", "0.0.0.0"]
