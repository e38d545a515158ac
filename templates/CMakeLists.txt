file(GLOB_RECURSE _files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} completion/* projects/* vscode/*)
list(FILTER _files EXCLUDE REGEX "__pycache__|\\.pycudadbg")
foreach(file ${_files})
  get_filename_component(_folder ${file} DIRECTORY)
  ship_file(${file} ${_folder})
endforeach()

# Where shells look by themselves, if the prefix is one that they know.
install(FILES completion/bash DESTINATION share/bash-completion/completions RENAME pycudadbg)
install(FILES completion/zsh DESTINATION share/zsh/site-functions RENAME _pycudadbg)
install(FILES completion/fish DESTINATION share/fish/vendor_completions.d RENAME pycudadbg.fish)
