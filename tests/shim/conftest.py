import pytest
from shim_support import Runner


@pytest.fixture
def runner(build, tmp_path):
    return Runner(build, tmp_path)


@pytest.fixture(params=["cuda", "hip7"])
def api(request):
    return request.param
