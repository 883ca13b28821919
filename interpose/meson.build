subdir('log')
