subdir('cpu')
subdir('cuda')
