<?xml version="1.0" encoding="UTF-8"?>
<!-- The jars of the Hadoops that tests and benchmarks run. The Makefile copies them into .build/hadoop-*. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>faro</groupId>
  <artifactId>hadoop-jars</artifactId>
  <version>0</version>
  <packaging>pom</packaging>

  <properties>
    <!-- Or hadoop-client-runtime, for the shaded client, which has the local runner but no application master. -->
    <hadoop.artifact>hadoop-minicluster</hadoop.artifact>
  </properties>

  <dependencies>
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>${hadoop.artifact}</artifactId>
      <version>${hadoop.version}</version>
    </dependency>
    <!-- The mini-cluster refers to one or the other. -->
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter-api</artifactId>
      <version>5.11.4</version>
    </dependency>
    <dependency>
      <groupId>junit</groupId>
      <artifactId>junit</artifactId>
      <version>4.13.2</version>
    </dependency>
    <!-- TeraSort and WordCount, the same under every version. -->
    <dependency>
      <groupId>org.apache.hadoop</groupId>
      <artifactId>hadoop-mapreduce-examples</artifactId>
      <version>3.3.6</version>
      <exclusions>
        <exclusion>
          <groupId>*</groupId>
          <artifactId>*</artifactId>
        </exclusion>
      </exclusions>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
      </plugin>
    </plugins>
  </build>
</project>
