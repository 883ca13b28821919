foreach name : ['clock', 'digits', 'doctor', 'durations', 'energy', 'grid', 'ledger', 'peak', 'random', 'steps', 'study', 'word-map', 'words']
  test(
    'analyzer-' + name,
    executable('test-' + name, 'test-' + name + '.c', 'script.c', dependencies: analyzer_dep),
    protocol: 'tap',
    suite: 'analyzer',
  )
endforeach
