name: files
description: Reads the names in a folder, and writes lines to a file
sourceClass: samples.FolderSource
sinkClass: samples.FileSink
