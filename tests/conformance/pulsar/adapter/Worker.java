package geminga.adapter;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.Arrays;
import java.util.List;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.mockito.Mockito;
import org.testng.IConfigurationListener;
import org.testng.ITestListener;
import org.testng.ITestResult;
import org.testng.SkipException;
import org.testng.TestNG;
import org.testng.xml.XmlClass;
import org.testng.xml.XmlInclude;
import org.testng.xml.XmlSuite;
import org.testng.xml.XmlTest;

/**
 * Runs the tests that each line of its input names, as "CLASS METHOD...".
 *
 * <p>Usage: Worker SECONDS geminga PROGRAM, or Worker SECONDS pulsar HOST-COMMAND...
 */
public final class Worker implements ITestListener, IConfigurationListener {
    private Throwable failedSetUp;

    public static void main(String[] arguments) throws Exception {
        Haste.install();
        Adapter.install();
        Hooks.apply();
        var command = List.of(arguments).subList(2, arguments.length);
        OutsideBroker.launcher = arguments[1].equals("pulsar")
            ? new StandaloneLauncher(command)
            : new GemingaLauncher(command.get(0));
        var orders = new BufferedReader(new InputStreamReader(System.in));
        for (String order; (order = orders.readLine()) != null;) {
            try {
                run(order.split(" "), Integer.parseInt(arguments[0]));
            } catch (RuntimeException | LinkageError failure) {
                failure.printStackTrace();
            }
            Thread.interrupted();
            Adapter.clear();
            Mockito.framework().clearInlineMocks();
            Events.send("done");
        }
        Runtime.getRuntime().halt(0);
    }

    private static void run(String[] names, int seconds) {
        var suite = new XmlSuite();
        suite.setTimeOut(String.valueOf(seconds * 1000));
        suite.setConfigFailurePolicy(XmlSuite.FailurePolicy.CONTINUE);
        var chosen = new XmlClass(names[0]);
        chosen.setIncludedMethods(Arrays.stream(names).skip(1).map(XmlInclude::new).toList());
        new XmlTest(suite).setXmlClasses(List.of(chosen));
        var testng = new TestNG(false);
        testng.setVerbose(0);
        testng.setXmlSuites(List.of(suite));
        testng.addListener(new Worker());
        testng.run();
    }

    @Override
    public void onConfigurationFailure(ITestResult result) {
        result.getThrowable().printStackTrace();
        if (failedSetUp == null)
            failedSetUp = ExceptionUtils.getRootCause(result.getThrowable());
    }

    @Override
    public void onTestStart(ITestResult result) {
        ReachesInside.LATEST.set(null);
        Events.send(
            "began", result.getMethod().getMethodName(), Arrays.toString(result.getParameters()));
    }

    @Override
    public void onTestSuccess(ITestResult result) {
        failedSetUp = null;
        report(result, "passed", null);
    }

    @Override
    public void onTestFailure(ITestResult result) {
        result.getThrowable().printStackTrace();
        report(result, "failed", result.getThrowable());
    }

    /** A test may leave out some of its own cases. Any other skip comes of a failed set-up. */
    @Override
    public void onTestSkipped(ITestResult result) {
        if (result.getThrowable() instanceof SkipException)
            report(result, "skipped", result.getThrowable());
        else
            report(result, "failed", failedSetUp != null ? failedSetUp : result.getThrowable());
    }

    private static void report(ITestResult result, String status, Throwable cause) {
        Throwable inside = ExceptionUtils.throwableOfType(cause, ReachesInside.class);
        inside = inside != null ? inside : ReachesInside.LATEST.get();
        Events.send("ended", result.getMethod().getMethodName(), inside != null ? "inside" : status,
            inside != null ? inside.getMessage() : describe(cause));
    }

    /** The line of the test, and what was thrown. */
    private static String describe(Throwable cause) {
        if (cause == null)
            return "";
        return Arrays.stream(cause.getStackTrace())
                   .filter(
                       frame -> frame.getClassName().matches("org.apache.pulsar.*Tests?(Base)?"))
                   .map(frame -> frame.getFileName() + ":" + frame.getLineNumber() + ": ")
                   .findFirst()
                   .orElse("")
            + cause.getClass().getSimpleName() + ": " + cause.getMessage();
    }
}
