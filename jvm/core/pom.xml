<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>faro</groupId>
    <artifactId>faro-parent</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>faro-core</artifactId>
  <description>The native library and the Java side of its bridge, for any engine</description>

  <build>
    <resources>
      <resource>
        <directory>${native.directory}</directory>
        <includes>
          <include>${native.file}</include>
        </includes>
        <targetPath>${native.path}</targetPath>
      </resource>
    </resources>
    <plugins>
      <plugin>
        <artifactId>maven-enforcer-plugin</artifactId>
        <version>3.5.0</version>
        <executions>
          <execution>
            <phase>prepare-package</phase>
            <goals>
              <goal>enforce</goal>
            </goals>
            <configuration>
              <rules>
                <!-- Not requireFilesExist, which rejects any path that is not canonical. -->
                <requireFilesSize>
                  <maxsize>1000000000</maxsize>
                  <message>Build the native library first: cargo build --release -p faro-jni</message>
                  <files>
                    <file>${native.directory}/${native.file}</file>
                  </files>
                </requireFilesSize>
              </rules>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
