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
    <!-- For 3.4, Maven would pick one older than the rest of Jackson needs. -->
    <dependency>
      <groupId>com.fasterxml.jackson.core</groupId>
      <artifactId>jackson-core</artifactId>
      <version>2.18.6</version>
    </dependency>
    <!-- The shaded client has nothing to log with. -->
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-reload4j</artifactId>
      <version>1.7.36</version>
    </dependency>
    <!-- Each version's mini-cluster refers to some of these three. -->
    <dependency>
      <groupId>org.mockito</groupId>
      <artifactId>mockito-core</artifactId>
      <version>2.28.2</version>
    </dependency>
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
