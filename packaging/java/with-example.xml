<?xml version="1.0" encoding="UTF-8"?>
<!-- This build runs the example on the library's sources, and so never on a copy in ~/.m2. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId>
  <artifactId>with-example</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <modules>
    <module>pom.xml</module>
    <module>../../examples/java</module>
  </modules>
</project>
