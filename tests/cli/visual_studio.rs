//! `--vs-project`, on files as Visual Studio and CMake write them.

use crate::support::{Lab, Output, TRACE, assert_contains, program};

const PROJECT: &str = r#"<?xml version="1.0" encoding="utf-8"?>
<Project DefaultTargets="Build" xmlns="http://schemas.microsoft.com/developer/msbuild/2003">
  <ItemGroup Label="ProjectConfigurations">
    <ProjectConfiguration Include="Debug|Win32"><Configuration>Debug</Configuration></ProjectConfiguration>
    <ProjectConfiguration Include="Release|Win32" />
    <ProjectConfiguration Include="Release|x64" />
  </ItemGroup>
  <Import Project="$(VCTargetsPath)\Microsoft.Cpp.Default.props" />
  <ImportGroup Label="PropertySheets" Condition="'$(Configuration)|$(Platform)'=='Release|x64'">
    <Import Project="$(UserRootDir)\Microsoft.Cpp.user.props" Condition="exists('$(UserRootDir)\Microsoft.Cpp.user.props')" />
    <Import Project="..\sheets\data.props" />
  </ImportGroup>
  <PropertyGroup Condition=" '$(Configuration)' == 'Debug' And !('$(Platform)' == 'x64') ">
    <OutDir>bin\</OutDir>
    <TargetName>$(ProjectName)-d</TargetName>
    <IncludePath>$(VC_IncludePath)</IncludePath>
  </PropertyGroup>
  <Choose>
    <When Condition="'$(Platform)'=='x64'"><PropertyGroup><Bits>64</Bits></PropertyGroup></When>
    <Otherwise><PropertyGroup><Bits>32</Bits></PropertyGroup></Otherwise>
  </Choose>
</Project>"#;

const SHEET: &str = r#"<Project><PropertyGroup Label="UserMacros">
  <Inputs Condition="'$(Inputs)'==''">$(MSBuildThisFileDirectory)data</Inputs>
</PropertyGroup></Project>"#;

/// A script that prints where it is, its arguments, and two variables.
const SHOW: &str = "#!/bin/sh\nprintf '%s\\n' \"${0##*/}\" \"${PWD##*/}\" \"$@\" \"A=$A\" \"B=$B\"\n";

fn solution() -> Lab {
    let lab = Lab::new().set("DATA", "from outside").set("B", "inherited");
    lab.write("100% sure/all.sln", "Project(\"{8BC9CEB8}\") = \"app\", \"app\\App.vcxproj\", \"{1}\"\r\n");
    lab.write("100% sure/app/app.vcxproj", PROJECT);
    lab.write("100% sure/sheets/data.props", SHEET);
    for file in ["x64/Release/app.exe", "app/bin/app-d.exe"] {
        lab.write_executable(&format!("100% sure/{file}"), SHOW);
    }
    lab
}

fn user_file(configuration: &str, settings: &str) -> String {
    let group = format!("<PropertyGroup Condition=\"'$(Configuration)|$(Platform)'=='{configuration}'\">{settings}");
    format!("<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<Project>{group}</PropertyGroup></Project>")
}

fn record(lab: &Lab, user_file: impl AsRef<[u8]>, options: &[&str]) -> Output {
    let file = lab.write("100% sure/app/app.vcxproj.user", user_file);
    lab.clscope(&[&["record", "-o", TRACE, "--vs-project", &file], options].concat())
}

fn lines(output: &Output) -> Vec<&str> {
    assert_eq!(output.status, 0, "{}", output.stderr);
    output.stdout.lines().collect()
}

#[test]
fn the_program_starts_as_the_debugger_would_start_it() {
    let settings = r#"
        <LocalDebuggerCommandArguments>--in "$(Inputs)\a b" "C:\out\\" \"é\" %DATA% $(Bits)&amp;%d%s</LocalDebuggerCommandArguments>
        <LocalDebuggerWorkingDirectory>$(SolutionDir)sheets\</LocalDebuggerWorkingDirectory>
        <LocalDebuggerEnvironment>A=x=1;y z%3b$(Platform)

          b=%B%;%A%;%NOT_SET%
$(LocalDebuggerEnvironment)</LocalDebuggerEnvironment>"#;
    let (lab, text) = (solution(), user_file("Release|x64", settings));
    let utf16 =
        ["\u{feff}", &text.replace("utf-8", "utf-16")].concat().encode_utf16().flat_map(u16::to_le_bytes).collect();
    let data = lab.path("100% sure/app/../sheets/data\\a b");
    for saved in [text.clone().into(), format!("\u{feff}{}", text.replace('\n', "\r\n")).into_bytes(), utf16] {
        let output = record(&lab, saved, &[]);
        let arguments = ["--in", &data, "C:\\out\\", "\"é\"", "from", "outside", "64&%d%s"];
        let variables = ["A=x=1;y z;x64", "B=inherited;x=1;y z;x64;%NOT_SET%"];
        assert_eq!(lines(&output), [&["app.exe", "sheets"], &arguments[..], &variables].concat());
        assert_contains(&output.stderr, &["clscope: warning: NOT_SET is not set"]);
    }
}

#[test]
fn options_override_the_project_and_supply_its_macros() {
    let settings = "<LocalDebuggerEnvironment>A=$(QTDIR)</LocalDebuggerEnvironment>
        <LocalDebuggerCommandArguments>$(Bits) %A%</LocalDebuggerCommandArguments>
        <LocalDebuggerMergeEnvironment>false</LocalDebuggerMergeEnvironment>";
    let (lab, text) = (solution(), user_file("Debug|Win32", settings));
    assert_eq!(lines(&record(&lab, &text, &["--env", "QtDir=qt"])), ["app-d.exe", "app", "32", "qt", "A=qt", "B="]);
    let output = record(&lab, &text, &["--env", "QTDIR=qt", "--env", "A=own", "--cwd", "100% sure/x64"]);
    assert_eq!(lines(&output), ["app-d.exe", "x64", "32", "qt", "A=own", "B="]);
    assert_eq!(lines(&record(&lab, &text, &["--vs-config", "x64"])), ["app.exe", "app", "A=", "B=inherited"]);
}

#[test]
fn a_project_that_cmake_wrote_is_recorded() {
    let lab = Lab::new();
    let project = format!(
        "<Project><PropertyGroup>
           <LocalDebuggerCommand Condition=\"'$(Configuration)|$(Platform)'=='Release|x64'\">{}</LocalDebuggerCommand>
           <LocalDebuggerCommandArguments>3</LocalDebuggerCommandArguments>
         </PropertyGroup></Project>",
        program("launches")
    );
    lab.write("app.vcxproj", project);
    lab.recorded(lab.clscope(&["record", "-o", TRACE, "--vs-project", "app.vcxproj"])).assert_dispatches(3);
}

#[test]
fn what_cannot_be_worked_out_is_named() {
    let lab = solution();
    let refused = |text: &str, options: &[&str], parts: &[&str]| {
        let output = record(&lab, text, options);
        assert_eq!((output.status, &*output.stdout), (125, ""), "{}", output.stderr);
        assert_contains(&output.stderr, parts);
    };
    let with = |name: &str, value: &str| {
        user_file("Release|x64", &format!("<LocalDebugger{name}>{value}</LocalDebugger{name}>"))
    };
    refused(&with("Environment", "PATH=$(QTDIR)"), &[], &["LocalDebuggerEnvironment", "$(QTDIR) is unknown", "--env"]);
    refused(&with("Environment", "A=1\nC:\\bin"), &[], &["expected NAME=VALUE", "bin"]);
    refused(&with("Command", "$([System.IO.Path]::Combine(a))"), &[], &["is a function"]);
    refused(&with("CommandArguments", "&lt; in.txt"), &[], &["redirection"]);
    refused(&with("Command", "a"), &["--vs-config", "Fast"], &["no configuration \"Fast\"", "Release|x64"]);
    refused("<Project/>", &["--vs-config", "release"], &["choose", "Release|Win32, Release|x64"]);
    refused("<Project>\n<PropertyGroup>\n", &[], &["not a project in XML", "3:"]);
    refused(&format!("<Project>{}", "<a>".repeat(100_000)), &[], &["limit of 32"]);
    let doubling =
        format!("<A>aa</A>{}<LocalDebuggerCommand>$(A)</LocalDebuggerCommand>", "<A>$(A)$(A)</A>".repeat(60));
    refused(&user_file("Release|x64", &doubling), &[], &["limit of 256 MiB"]);
    let undecided = "<LocalDebuggerCommand Condition=\"'$(VisualStudioVersion)'=='17.0'\">a</LocalDebuggerCommand>";
    refused(&user_file("Release|x64", undecided), &[], &["$(VisualStudioVersion) is unknown"]);
    std::fs::remove_file(lab.path("100% sure/all.sln")).unwrap();
    refused(&with("CommandArguments", "1"), &[], &["$(SolutionDir) is unknown", "no solution"]);
}
