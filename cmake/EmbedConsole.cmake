# Run as a script: writes OUTPUT, a C file that holds each of FILES, which are paths under FOLDER.

set(arrays "")
set(rows "")
foreach(path IN LISTS FILES)
  string(MAKE_C_IDENTIFIER "file_${path}" name)
  file(READ ${FOLDER}/${path} digits HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${digits}")
  string(APPEND arrays "static const unsigned char ${name}[] = \"${escaped}\";\n")
  string(APPEND rows "    {\"${path}\", ${name}, sizeof(${name}) - 1},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"admin/console/files.h\"\n${arrays}"
                     "const struct console_file console_files[] = {\n${rows}    {0},\n};\n")
