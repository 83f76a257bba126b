from cluster.isolation import isolated  # noqa: F401
from service.conftest import context, run, stack, walk, walks  # noqa: F401
