shared_library('blas-echo', 'blas-echo.c', dependencies: log_dep)
