add_executable(unit-tests
  array_test.cpp
  binary_test.cpp
  build_test.cpp
  doctor_test.cpp
  language_test.cpp
  mi_test.cpp
  python_test.cpp
  stack_test.cpp
  text_test.cpp
  vscode_test.cpp
)
target_link_libraries(unit-tests PRIVATE vscode GTest::gmock_main)
target_compile_options(unit-tests PRIVATE -O0)
target_compile_definitions(unit-tests PRIVATE TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
