# Installs the notice of each library that is linked in, as the system that supplied it words it.

set(_destination share/doc/pycudadbg)
install(FILES LICENSE THIRD_PARTY.md DESTINATION ${_destination})

# The notices refer to these by name.
foreach(licence GPL-3 LGPL-3)
  install(FILES /usr/share/common-licenses/${licence} DESTINATION ${_destination}/licences OPTIONAL)
endforeach()

if(PYCUDADBG_NOTICES)
  install(DIRECTORY ${PYCUDADBG_NOTICES}/ DESTINATION ${_destination}/licences)
  return()
endif()

string(REGEX MATCH "^[0-9]+\\.[0-9]+" _boost "${Boost_VERSION}")
foreach(package libboost${_boost}-dev libcli11-dev libfmt-dev nlohmann-json3-dev libdw-dev libedit-dev libncurses-dev
                libbsd-dev libmd-dev zlib1g-dev libzstd-dev liblz4-dev liblzma-dev libbz2-dev libstdc++6)
  file(REAL_PATH /usr/share/doc/${package}/copyright _notice)
  if(EXISTS ${_notice})
    install(FILES ${_notice} DESTINATION ${_destination}/licences RENAME ${package}.txt)
  else()
    list(APPEND _missing ${package})
  endif()
endforeach()

if(_missing)
  message(WARNING "No licence notice was found for: ${_missing}. Add them before you distribute this build.")
endif()
