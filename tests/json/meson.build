test('json', executable('test_json', 'test_json.c', dependencies: [json_dep, test_dep]), timeout: 600)
