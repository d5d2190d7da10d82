check_programs += {
  'binary_messages': files('test_binary_messages.c'),
  'new_dialect': files('test_new_dialect.c'),
}
