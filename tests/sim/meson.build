sim_includes = include_directories('include')
sim_cuda_dep = declare_dependency(include_directories: sim_includes)
sim_cudart_dep = sim_cuda_dep
sim_cublas_dep = sim_cuda_dep
sim_hip_dep = sim_cuda_dep
sim_nvml_dep = sim_cuda_dep
