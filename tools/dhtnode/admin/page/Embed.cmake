# Joins this folder's files into one page, as the constant in dhtnode's status_page.hpp.

function(hivekad_embed_status_page folder)
  set(script "")
  foreach(name IN ITEMS numbers.js elements.js tables.js drawings.js daemon.js status.js peers.js
      items.js lookup.js records.js page.js)
    file(READ ${folder}/${name} part)
    string(APPEND script "${part}")
  endforeach()
  file(READ ${folder}/page.css style)
  file(READ ${folder}/page.html page)
  string(CONFIGURE "${page}" page @ONLY)

  set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
  configure_file(${folder}/status_page.hpp.in ${generated}/status_page.hpp @ONLY)
  target_include_directories(dhtnode_code PRIVATE ${generated})
  file(GLOB sources ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${sources})
endfunction()

hivekad_embed_status_page(${CMAKE_CURRENT_LIST_DIR})
