hostile_deps = [sim_cuda_dep, threads_dep, dl_dep]

executable('host', 'host.c', 'gpu.c', include_directories: '..', dependencies: hostile_deps)
# For hosts in other languages, and for those that load and unload their GPU code.
shared_library('gpu', 'gpu.c', include_directories: '..', dependencies: hostile_deps)
# The sanitizers call dlsym() and malloc() before they are ready to check anything.
foreach name : ['dlsym-hook', 'locked-heap']
  shared_library(name, name + '.c', dependencies: dl_dep, override_options: 'b_sanitize=none')
endforeach
