foreach name : ['clock', 'ledger', 'random', 'steps', 'words']
  test(
    'analyzer-' + name,
    executable('test-' + name, 'test-' + name + '.c', 'script.c', dependencies: analyzer_dep),
    protocol: 'tap',
    suite: 'analyzer',
  )
endforeach
