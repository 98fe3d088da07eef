import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.Handle;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;
import org.objectweb.asm.tree.AbstractInsnNode;
import org.objectweb.asm.tree.AnnotationNode;
import org.objectweb.asm.tree.ClassNode;
import org.objectweb.asm.tree.FieldInsnNode;
import org.objectweb.asm.tree.InvokeDynamicInsnNode;
import org.objectweb.asm.tree.LdcInsnNode;
import org.objectweb.asm.tree.MethodInsnNode;
import org.objectweb.asm.tree.MethodNode;
import org.objectweb.asm.tree.TypeInsnNode;

/**
 * Finds what would fail to link if a jar ran on a version of Spark, without running Spark.
 *
 * <p>The arguments come in fours: {@code link} or {@code start}, a label, Spark's minor version, and a class path that
 * begins with the jar. Each line of output is a label and a finding. {@code start} makes the shuffle manager as Spark
 * would, and its finding is why that failed.
 *
 * <p>Class files are read rather than loaded, so the class path needs only the jars that are referred to. Classes that
 * look things up by reflection do so in their static initializers, and those are run.
 */
public final class LinkCheck implements Opcodes {
    private static final String MANAGER = "org/apache/spark/shuffle/faro/FaroShuffleManager";
    private static final Set<String> LOOK_UPS = Set.of(
            "SparkRelease.field",
            "MethodHandles.lookup",
            "MethodHandles.publicLookup",
            "Class.getConstructors",
            "Class.getMethod");

    private final int[] version;
    private final ClassLoader loader;
    private final Map<String, ClassNode> classes = new HashMap<>();
    private final Set<String> findings = new TreeSet<>();
    private ClassNode current;

    private LinkCheck(String version, ClassLoader loader) {
        this.version = parse(version);
        this.loader = loader;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < arguments.length; i += 4) {
            String[] jars = arguments[i + 3].split(File.pathSeparator);
            URL[] urls = new URL[jars.length];
            for (int j = 0; j < jars.length; j++) {
                urls[j] = new File(jars[j]).toURI().toURL();
            }
            try (URLClassLoader loader = new URLClassLoader(urls, ClassLoader.getPlatformClassLoader())) {
                Thread.currentThread().setContextClassLoader(loader);
                LinkCheck check = new LinkCheck(arguments[i + 2], loader);
                if (arguments[i].equals("link")) {
                    check.jar(jars[0]);
                } else {
                    check.start();
                }
                for (String finding : check.findings) {
                    System.out.println(arguments[i + 1] + " " + finding);
                }
            }
        }
    }

    private void start() throws ReflectiveOperationException {
        Class<?> conf = loader.loadClass("org.apache.spark.SparkConf");
        try {
            loader.loadClass(MANAGER.replace('/', '.'))
                    .getConstructor(conf, boolean.class)
                    .newInstance(null, true);
        } catch (InvocationTargetException e) {
            findings.add(e.getCause().toString());
        } catch (LinkageError e) {
            findings.add(e.toString());
        }
    }

    private void jar(String path) throws IOException, ClassNotFoundException {
        try (ZipFile jar = new ZipFile(path)) {
            for (ZipEntry entry : Collections.list(jar.entries())) {
                if (entry.getName().endsWith(".class")) {
                    current = new ClassNode();
                    new ClassReader(jar.getInputStream(entry)).accept(current, 0);
                    if (applies(find(current.name.split("\\$")[0]).invisibleAnnotations)
                            && applies(current.invisibleAnnotations)) {
                        checkHierarchy();
                        checkCode();
                    }
                }
            }
        }
    }

    private void checkHierarchy() {
        if (current.version > V1_8) {
            report("needs a Java later than 8");
        }
        Map<String, MethodNode> inherited = new HashMap<>();
        Set<String> implemented = new TreeSet<>();
        Set<String> ours = new TreeSet<>();
        for (ClassNode type : lineage(current.name)) {
            for (MethodNode method : type.methods) {
                String signature = method.name + method.desc;
                if (is(method.access, ACC_STATIC | ACC_PRIVATE) || method.name.equals("<init>")) {
                    continue;
                }
                if (inherited.putIfAbsent(signature, method) != null
                        && is(method.access, ACC_FINAL)
                        && ours.contains(signature)) {
                    report("overrides the final " + type.name + "." + signature);
                }
                if (!is(method.access, ACC_ABSTRACT)) {
                    implemented.add(signature);
                }
                if (type.name.contains("faro/")) {
                    ours.add(signature);
                }
            }
        }
        if (!is(current.access, ACC_ABSTRACT)) {
            inherited.keySet().stream()
                    .filter(signature -> !implemented.contains(signature))
                    .forEach(signature -> report("does not implement " + signature));
        }
        if (current.name.equals(MANAGER)) {
            checkManager(ours);
        }
    }

    /** The manager inherits every method, so one whose signature changed would link, and go to Spark's own shuffle. */
    private void checkManager(Set<String> ours) {
        for (MethodNode method : find("org/apache/spark/shuffle/ShuffleManager").methods) {
            boolean proxied = Arrays.equals(version, parse("3.0")) && method.name.startsWith("getReader");
            boolean needed = is(method.access, ACC_ABSTRACT) && !method.name.equals("shuffleBlockResolver");
            if (needed && !proxied && !ours.contains(method.name + method.desc)) {
                report("leaves to Spark " + method.name + method.desc);
            }
        }
    }

    private void checkCode() throws ClassNotFoundException {
        current.fields.forEach(field -> checkType(Type.getType(field.desc)));
        boolean looksUp = false;
        for (MethodNode method : current.methods) {
            if (!applies(method.invisibleAnnotations)) {
                continue;
            }
            checkType(Type.getType(method.desc));
            method.tryCatchBlocks.stream().filter(block -> block.type != null).forEach(block -> require(block.type));
            for (AbstractInsnNode instruction : method.instructions) {
                int opcode = instruction.getOpcode();
                if (instruction instanceof MethodInsnNode call) {
                    checkMethod(call.owner, call.name, call.desc, opcode == INVOKESTATIC, call.itf);
                    looksUp |= LOOK_UPS.contains(new File(call.owner).getName() + "." + call.name);
                } else if (instruction instanceof FieldInsnNode use) {
                    checkField(use, opcode == GETSTATIC || opcode == PUTSTATIC);
                } else if (instruction instanceof TypeInsnNode use) {
                    checkType(Type.getObjectType(use.desc));
                } else if (instruction instanceof LdcInsnNode constant && constant.cst instanceof Type type) {
                    checkType(type);
                } else if (instruction instanceof InvokeDynamicInsnNode lambda) {
                    checkLambda(lambda);
                }
            }
        }
        if (looksUp) {
            try {
                Class.forName(current.name.replace('/', '.'), true, loader);
            } catch (LinkageError e) {
                Throwable cause = e;
                while (cause.getCause() != null) {
                    cause = cause.getCause();
                }
                report("fails to initialize: " + cause);
            }
        }
    }

    /** A trait of Scala 2.11 has no default methods, so a lambda leaves all but one of its methods abstract. */
    private void checkLambda(InvokeDynamicInsnNode lambda) {
        Handle body = (Handle) lambda.bsmArgs[1];
        boolean isStatic = body.getTag() == H_INVOKESTATIC;
        checkMethod(body.getOwner(), body.getName(), body.getDesc(), isStatic, body.isInterface());
        Set<String> implemented = new TreeSet<>(Set.of(lambda.name + lambda.bsmArgs[0]));
        for (ClassNode type : lineage(Type.getReturnType(lambda.desc).getInternalName())) {
            for (MethodNode method : type.methods) {
                if (implemented.add(method.name + method.desc)
                        && is(method.access, ACC_ABSTRACT)
                        && !type.name.startsWith("java/")) {
                    report("has a lambda that does not implement " + type.name + "." + method.name);
                }
            }
        }
    }

    private void checkMethod(String owner, String name, String descriptor, boolean isStatic, boolean isInterface) {
        checkType(Type.getType(descriptor));
        // The compiler has held calls into the JDK to Java 8.
        if (owner.startsWith("[") || owner.startsWith("java/") || require(owner) == null) {
            return;
        }
        String member = owner + "." + name + descriptor;
        if (is(find(owner).access, ACC_INTERFACE) != isInterface) {
            report("confuses class and interface in " + member);
        }
        for (ClassNode type : name.equals("<init>") ? Set.of(find(owner)) : lineage(owner)) {
            for (MethodNode method : type.methods) {
                if (method.name.equals(name) && method.desc.equals(descriptor)) {
                    checkAccess(member, type, method.access, isStatic);
                    return;
                }
            }
        }
        report("calls the missing method " + member);
    }

    private void checkField(FieldInsnNode use, boolean isStatic) {
        String member = use.owner + "." + use.name + ":" + use.desc;
        for (ClassNode type : lineage(use.owner)) {
            for (var field : type.fields) {
                if (field.name.equals(use.name) && field.desc.equals(use.desc)) {
                    checkAccess(member, type, field.access, isStatic);
                    return;
                }
            }
        }
        report("uses the missing field " + member);
    }

    private void checkAccess(String member, ClassNode owner, int access, boolean isStatic) {
        boolean neighbour = new File(owner.name).getParent().equals(new File(current.name).getParent());
        boolean visible = is(access, ACC_PUBLIC)
                || neighbour
                || (is(access, ACC_PROTECTED) && lineage(current.name).contains(owner));
        if (!visible || is(access, ACC_STATIC) != isStatic) {
            report("may not use " + member + " as it does");
        }
    }

    private void checkType(Type type) {
        if (type.getSort() == Type.METHOD) {
            Arrays.stream(type.getArgumentTypes()).forEach(this::checkType);
            checkType(type.getReturnType());
        } else if (type.getSort() == Type.ARRAY) {
            checkType(type.getElementType());
        } else if (type.getSort() == Type.OBJECT) {
            require(type.getInternalName());
        }
    }

    /** A type and all its supertypes, classes first. */
    private Set<ClassNode> lineage(String name) {
        Set<ClassNode> lineage = new LinkedHashSet<>();
        ClassNode type = name == null ? null : require(name);
        if (type != null) {
            lineage.add(type);
            lineage.addAll(lineage(type.superName));
            type.interfaces.forEach(parent -> lineage.addAll(lineage(parent)));
        }
        return lineage;
    }

    private ClassNode require(String name) {
        ClassNode type = find(name);
        if (type == null) {
            report("needs the missing class " + name);
        }
        return type;
    }

    private ClassNode find(String name) {
        return classes.computeIfAbsent(name, absent -> {
            try (InputStream file = loader.getResourceAsStream(name + ".class")) {
                if (file == null) {
                    return null;
                }
                ClassNode type = new ClassNode();
                new ClassReader(file).accept(type, ClassReader.SKIP_CODE);
                return type;
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        });
    }

    /** False if an {@code OnSpark} among the annotations leaves this version out. */
    private boolean applies(List<AnnotationNode> annotations) {
        for (AnnotationNode annotation : annotations == null ? new ArrayList<AnnotationNode>() : annotations) {
            for (int i = 0; annotation.desc.endsWith("/OnSpark;") && i < annotation.values.size(); i += 2) {
                int order = Arrays.compare(version, parse((String) annotation.values.get(i + 1)));
                if (annotation.values.get(i).equals("from") ? order < 0 : order > 0) {
                    return false;
                }
            }
        }
        return true;
    }

    private void report(String finding) {
        findings.add(new File(current.name).getName() + " " + finding);
    }

    private static boolean is(int access, int flags) {
        return (access & flags) != 0;
    }

    private static int[] parse(String version) {
        return Arrays.stream(version.split("\\.")).mapToInt(Integer::parseInt).toArray();
    }
}
