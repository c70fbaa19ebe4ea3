# Serves an exported model. docs/export.md shows how to build and run it.
FROM python:3.12-slim AS wheel
COPY taxotune /source/taxotune
COPY slim /source/slim
RUN pip wheel --no-deps --wheel-dir /wheel /source/slim

FROM python:3.12-slim
COPY --from=wheel /wheel /wheel
RUN pip install --no-cache-dir /wheel/*.whl && useradd --system taxotune
USER taxotune
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["taxotune"]
CMD ["serve", "/model", "--host", "0.0.0.0", "--port", "8000"]
